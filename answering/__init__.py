"""From a question to a prediction: the request, the reply, its score and its confidence."""
