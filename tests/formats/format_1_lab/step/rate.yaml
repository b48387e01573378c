name: rate
_target_: stored_analyses.rate
recordings: rates.txt
