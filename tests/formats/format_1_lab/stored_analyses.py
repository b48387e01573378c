import numpy as np


def rate(run, recordings: str):
    return {"mean": np.loadtxt(recordings).mean()}


def size(states, episodes):
    return abs(states).mean()
