package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"strings"

	"github.com/pressly/goose/v3"

	"github.com/errand/errand/internal/support/text"
)

// searchForm is text as a search compares it. Each database has its own idea of case, so neither is asked.
func searchForm(words string) string { return strings.ToLower(strings.ReplaceAll(words, "\x00", " ")) }

var likeEscapes = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// search adds a term for each word.
func (w *where) search(words string) {
	for word := range strings.FieldsSeq(searchForm(words)) {
		w.when(true, `+id IN (SELECT task_id FROM search_texts WHERE text LIKE ? ESCAPE '\')`,
			"%"+likeEscapes.Replace(word)+"%")
	}
}

func (t *tx) AddSearchText(taskID, words string) {
	if words != "" {
		t.write(`INSERT INTO search_texts (task_id, text) VALUES (?, ?)`, taskID, searchForm(words))
	}
}

// codeMigrations are the steps of the schema that SQL cannot take. They are numbered along with the files.
func codeMigrations() []*goose.Migration {
	return []*goose.Migration{goose.NewGoMigration(6, &goose.GoFunc{RunTx: fillSearchTexts}, nil)}
}

// olderDocument has the texts of a record, a plan, a finished turn or a message of format 3.
type olderDocument struct {
	Task struct {
		Name        string `json:"name"`
		DisplayName string `json:"display_name"`
	} `json:"task"`
	Spec struct {
		Prompt  string `json:"prompt"`
		Command string `json:"command"`
	} `json:"spec"`
	Output string          `json:"output"`
	Result json.RawMessage `json:"result"`
	Text   string          `json:"text"`
}

// fillSearchTexts lets a search find the tasks that were stored before there was one.
func fillSearchTexts(ctx context.Context, transaction *sql.Tx) error {
	const (
		batchEnd = `SELECT coalesce(max(id), '')
			FROM (SELECT id FROM tasks WHERE id > $1 ORDER BY id LIMIT 200) AS batch`
		documents = `SELECT id, record FROM tasks WHERE id > $1 AND id <= $2
			UNION ALL SELECT task_id, message FROM messages WHERE task_id > $1 AND task_id <= $2
			UNION ALL SELECT task_id, value FROM attachments JOIN tasks ON id = task_id
			WHERE task_id > $1 AND task_id <= $2 AND (attachments.name = 'plan'
				OR attachments.name LIKE 'turn/%' AND kind IN ('subagent', 'external_agent'))`
	)
	for after, last := "", ""; ; after = last {
		if err := transaction.QueryRowContext(ctx, batchEnd, after).Scan(&last); err != nil || last == "" {
			return err
		}
		texts, err := olderTexts(ctx, transaction, documents, after, last)
		if err != nil {
			return err
		}
		for id, parts := range texts {
			_, err := transaction.ExecContext(ctx, `INSERT INTO search_texts (task_id, text) VALUES ($1, $2)`,
				id, searchForm(text.Joined("\n", parts...)))
			if err != nil {
				return err
			}
		}
	}
}

// olderTexts runs a query for task ids and their documents, and returns the texts of each task.
func olderTexts(ctx context.Context, transaction *sql.Tx, query string, args ...any) (map[string][]string, error) {
	found, err := transaction.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer found.Close()
	texts := map[string][]string{}
	for found.Next() {
		var id string
		var encoded []byte
		if err := found.Scan(&id, &encoded); err != nil {
			return nil, err
		}
		var d olderDocument
		_ = json.Unmarshal(encoded, &d) // A damaged document must not keep the store from opening.
		texts[id] = append(texts[id],
			d.Task.Name, d.Task.DisplayName, d.Spec.Prompt, d.Spec.Command, d.Output, string(d.Result), d.Text)
	}
	return texts, found.Err()
}
