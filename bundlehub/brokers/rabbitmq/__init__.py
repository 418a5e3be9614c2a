"""The broker and the topic exchange on RabbitMQ."""
