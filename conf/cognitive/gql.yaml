name: gql
_target_: inherited_learned.envs.baselines.gql
