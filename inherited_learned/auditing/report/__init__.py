"""What an audit found, and its forms: text, a page, a table."""
