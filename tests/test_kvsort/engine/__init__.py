"""The sorts' strategies, their parts and their scratch."""
