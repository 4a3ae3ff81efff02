package demo

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

const stock = `title,in stock,wanted
Middlemarch,1,4
Moby-Dick,6,5
Persuasion,0,5
The Odyssey,2,4
`

var months = []string{"January", "February", "March", "April"}

func ledgerPath(month string) string { return "ledgers/" + strings.ToLower(month) + ".csv" }

// stockShop writes the bookshop's files, and returns the door code that is in one of them.
func stockShop(folder string) (doorCode string, err error) {
	doorCode = fmt.Sprint(100000 + rand.N(900000))
	contents := map[string]string{
		"stock.csv":   stock,
		"supplier.md": "Orders are collected on Fridays.\nThe door code is " + doorCode + ".\n",
	}
	for i, month := range months {
		contents[ledgerPath(month)] = ledger(month, 2+i)
	}
	if err := os.MkdirAll(filepath.Join(folder, "ledgers"), 0o700); err != nil {
		return "", err
	}
	for name, content := range contents {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
			return "", err
		}
	}
	return doorCode, nil
}

func ledger(month string, most int) string {
	titles := []string{"Middlemarch", "Moby-Dick", "Persuasion", "The Odyssey"}
	var rows strings.Builder
	rows.WriteString("day,title,sold\n")
	for sale := range 64 {
		fmt.Fprintf(&rows, "%s %d,%s,%d\n", month, 1+sale/3, titles[sale%len(titles)], 1+sale%most)
	}
	return rows.String()
}
