"""From building blocks to ranked candidates, each in the nets that it may form."""
