"""One run from config to folder; launchers; publishing to and reading from MLflow."""
