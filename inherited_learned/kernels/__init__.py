"""All compiled code, and its cache. Nothing here is public."""
