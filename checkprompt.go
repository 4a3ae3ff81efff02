package heddle

// CheckPrompt reports what [Session.Prompt] would refuse as invalid, and stores
// nothing. Call it before creating or changing a session for a prompt's sake.
func (a *Agent) CheckPrompt(prompt Prompt) error {
	if _, _, err := a.accept(prompt); err != nil {
		return errorf(CodeInvalid, "%w", err)
	}
	return nil
}
