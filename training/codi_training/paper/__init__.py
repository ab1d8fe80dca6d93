"""CoDi as in the paper: `python -m codi_training.paper`."""
