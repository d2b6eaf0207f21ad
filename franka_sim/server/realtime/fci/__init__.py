"""The FCI ports: connections, handshakes and state streams."""
