"""The tables and figures of Zhu and Kimmel's paper on the disentangled RNN."""
