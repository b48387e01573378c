name: cued
_target_: stored_task.task
simulated: true
