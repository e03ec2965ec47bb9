"""What a prediction rests on: the shares of atoms and pore numbers, and the nearest training MOFs."""
