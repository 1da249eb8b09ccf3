"""Clock and pin constraints for each synthesis target."""
