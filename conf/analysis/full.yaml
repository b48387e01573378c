level: full
