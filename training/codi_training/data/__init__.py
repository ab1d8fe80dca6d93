"""From labelled pictures and cut-outs to batches of cached backbone features."""
