"""From a classifier's probabilities to nets that fit the blocks, rare and unseen ones included."""
