package server

// addAGUI adds the routes of the AG-UI protocol.
func (s *Server) addAGUI() {}
