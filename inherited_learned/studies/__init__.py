"""What is particular to one kind of task. A study adds steps to a run, and calls the audit's engine for the rest."""
