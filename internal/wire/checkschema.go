package wire

// CheckToolSchema reports why no provider could send a tool's schema.
func CheckToolSchema(schema []byte) error {
	_, err := toolSchema(schema)
	return err
}
