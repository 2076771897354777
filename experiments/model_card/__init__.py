"""The measurements that the bundled model's model card reports."""
