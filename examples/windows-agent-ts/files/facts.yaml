role: application-server
