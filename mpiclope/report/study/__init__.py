"""How a scalability study is shown."""
