"""The steps that the graphs are made of, and the routers between them."""
