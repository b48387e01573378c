"""Episodes, splits, file readers and verified downloads."""
