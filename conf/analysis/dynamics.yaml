level: dynamics
