"""The tables and figures of 'Not All Structure Is Learned'."""
