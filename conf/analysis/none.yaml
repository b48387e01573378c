level: none
