"""Reads what tcpdump or Wireshark has captured of FCI. docs/capture.md describes its use and its limits."""
