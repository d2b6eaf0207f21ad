"""The browser viewer and MuJoCo's window."""
