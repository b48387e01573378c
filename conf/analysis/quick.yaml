level: quick
