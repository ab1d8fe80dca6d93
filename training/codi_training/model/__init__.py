"""codi-small in PyTorch. Maps are channels-last, as in the Rust library."""
