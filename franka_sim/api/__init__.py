"""The control API's routes, with the models of their requests and answers."""
