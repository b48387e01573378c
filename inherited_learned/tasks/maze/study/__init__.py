"""The three-step decomposition of one maze policy, as named steps that each take under a minute."""
