package plugin

// Erase asks a plugin to delete what it keeps of one owner outside the sessions, such as
// memories or files. It fires after the sessions are gone, with the [Data] that they owned.
// A handler may be called again for the same owner. Its error leaves the erasure unfinished.
var Erase = NewPipeline[Erasure]("owner.erase")

// Erasure is the value of [Erase]. Only a change to Removed or Kept has an effect.
type Erasure struct {
	// Meta names the owner: the sessions with all of these values were erased.
	Meta map[string]string `json:"meta"`
	// Sessions has the meta of each of the agent's erased sessions, by id.
	Sessions map[string]map[string]string `json:"sessions"`
	// DryRun means that a handler must only count, and delete nothing.
	DryRun bool `json:"dry_run"`
	// Removed counts what was deleted, by a plural such as "files". It is never nil, and may be added to in place.
	Removed map[string]int `json:"removed"`
	// Kept tells the operator of places that may still hold the owner's data, in a sentence each.
	Kept []string `json:"kept"`
}
