name: memory
_target_: memory_audit.memory
games: 40
