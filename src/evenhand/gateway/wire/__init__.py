"""The OpenAI formats: what a request asks, what a reply says, and how to change either."""
