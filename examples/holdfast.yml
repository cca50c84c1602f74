# Lets tasks call the shop that support-agent.ts serves on this machine.
# In production, allow only the tool server's host:port.
allow_private_urls: [127.0.0.1]
