"""URM, the density counter, with its authors' tensor names."""
