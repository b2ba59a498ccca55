"""The served model: scoring without torch, saving and explaining."""
