"""What is to be learnt: targets, extra inputs and splits."""
