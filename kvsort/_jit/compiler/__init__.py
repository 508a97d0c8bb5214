"""How declared functions are compiled, cached, linked and called."""
