"""Does a RecurrentPPO agent that sees pixels know its heading, and need it to play? Needs the extras sb3 and minigrid.

The task is simulated. The argument is the number of training steps, and the default is too few to master the task.
"""

import sys

import gymnasium
from minigrid.wrappers import ImgObsWrapper, RGBImgPartialObsWrapper
from sb3_contrib import RecurrentPPO

import inherited_learned as il


def main(steps=2000):
    room = gymnasium.make("MiniGrid-Empty-Random-5x5-v0", max_steps=15)
    env = ImgObsWrapper(RGBImgPartialObsWrapper(room, tile_size=6))
    sizes = {"lstm_hidden_size": 32, "features_extractor_kwargs": {"features_dim": 32}}
    agent = RecurrentPPO("CnnLstmPolicy", env, policy_kwargs=sizes, seed=0).learn(int(steps))
    episodes = il.collect_episodes(
        env, agent, 100, labels=lambda env, observation, info: {"heading": env.unwrapped.agent_dir}, deterministic=False
    )
    returns = il.gym_returns(env, episodes=10)
    report = il.audit(agent.policy, episodes, layer="lstm_actor", encoder="features_extractor", evaluate=returns)
    print(report, "\nWrote", report.save("audit.html"))
    return report


if __name__ == "__main__":
    main(*sys.argv[1:])
