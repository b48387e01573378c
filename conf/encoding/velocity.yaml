name: velocity
seed: 0  # no effect here; present so that one sweep can cross all encodings
