"""The plant on MuJoCo, with our contact laws."""
