"""One reader for each kind of object that a cluster's state is made of. `sources` has the table."""
