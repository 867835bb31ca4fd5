"""Selection and pre-labelling of the next batch of images."""
