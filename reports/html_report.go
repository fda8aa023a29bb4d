package reports

import (
	"fmt"
	"html/template"
	"net/url"
	"slices"
	"strings"

	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/reports/internal/picture"
)

// What a timeline may take of a page. With a finding for every property, a sweep's page stays under 2 MB.
const (
	findingBytes  = 200 << 10
	wholeRunBytes = 8 << 20
)

type reportView struct {
	Report
	Parent string // the matrix that the page belongs to, if any
	Scenes []scene
}

type labelled struct{ Label, Value string }

// scene is a timeline with its story.
type scene struct {
	picture.Picture
	ID, Name, Title, Lead string
	Finding               *Finding // nil for a whole run
	Story                 []tonedStep
	Links                 []labelled
}

type tonedStep struct {
	story.Step
	Tone string
}

// pages returns index.html and the pages that it links, by their path in the report's folder.
func (r Report) pages() (map[string][]byte, error) {
	files := map[string][]byte{}
	view := reportView{Report: r}
	for i, f := range r.Findings {
		maxBytes := findingBytes
		if i == 0 && r.Summary.Scenario == nil { // no other scene shows a checked history
			maxBytes = wholeRunBytes
		}
		s, err := f.scene("", maxBytes)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(view.Scenes, func(earlier scene) bool { return earlier.ID == s.ID }) { // an audit has one for each risk
			s.ID, s.Name = fmt.Sprint(s.ID, "-", i+1), fmt.Sprintf("%s (%s)", s.Name, f.violation().Cause)
		}
		if page := f.porcupine(); page != nil {
			path := fmt.Sprintf("porcupine/%s.html", s.ID)
			files[path] = page
			s.Links = append(s.Links, labelled{"Porcupine's view of this conflict", path})
		}
		view.Scenes = append(view.Scenes, s)
	}
	if r.Run != nil {
		s, err := newScene(r.Run.History, story.Read(r.Run.History), model.Violation{}, "", wholeRunBytes)
		if err != nil {
			return nil, err
		}
		s.ID, s.Name, s.Title = "run", "the whole run", "The whole run"
		s.Lead = fmt.Sprintf("%s and %s.", r.Summary.achieved(), plural(len(r.Run.History.Events), "event"))
		view.Scenes = append(view.Scenes, s)
	}
	var err error
	files["index.html"], err = render("report.html", view)
	return files, err
}

// scene shows the finding on a page from which root leads to the report's folder.
func (f Finding) scene(root string, maxBytes int) (scene, error) {
	v, words := f.violation(), wordingOf(f.Property)
	s, err := newScene(f.Run.History, f.story(), v, words.flag, maxBytes)
	s.ID, s.Name, s.Title, s.Lead, s.Finding = string(f.Property), string(f.Property), words.failure, v.Text, &f
	if f.Case != nil {
		s.Lead += fmt.Sprintf(" The case shown is seed %d, with %s.", f.Case.Seed, plural(len(f.Case.Faults), "fault"))
		s.Links = []labelled{{"The case file", (&url.URL{Path: root + f.File}).String()}}
	}
	return s, err
}

func newScene(h model.History, run *story.Run, v model.Violation, flag string, maxBytes int) (scene, error) {
	p, err := picture.New(h, run, v, flag, maxBytes)
	s := scene{Picture: p}
	for _, step := range p.Steps {
		tone := "harm"
		if step.Event >= 0 {
			tone = stepTones[h.Events[step.Event].Kind]
		} else { // the lead of the scene has the conclusion in full
			step.Text = story.Plain(fmt.Sprintf("%sViolation: %s. %s", story.Hindsight(p.Steps, v), flag, run.Blame(v)))
		}
		s.Story = append(s.Story, tonedStep{step, tone})
	}
	return s, err
}

var stepTones = map[model.Kind]string{model.Fault: "fault", model.Lost: "harm", model.Dropped: "harm", model.Breach: "harm"}

func (s scene) JSON() template.JS { return template.JS(s.Data) }

type propertyView struct {
	Name            model.Property
	Status          model.Status
	Shown, Required bool
}

func (r reportView) Properties() []propertyView {
	var views []propertyView
	for _, p := range model.Properties() {
		if r.Lockless() && r.Summary.Properties[p].Status == model.Skipped {
			continue
		}
		shown := slices.ContainsFunc(r.Scenes, func(s scene) bool { return s.ID == string(p) })
		views = append(views, propertyView{p, r.Summary.Properties[p].Status, shown, slices.Contains(r.Required, p)})
	}
	return views
}

func (r reportView) Sentences() []string { return strings.SplitAfterN(r.Summary.Verdict, ". ", 2) }

// Changes groups the remedies that are one change, verified for several properties.
func (r reportView) Changes() [][]Remedy {
	var changes [][]Remedy
	for _, remedy := range r.Remedies {
		i := slices.IndexFunc(changes, func(same []Remedy) bool { return same[0].Flags == remedy.Flags })
		if i < 0 {
			i, changes = len(changes), append(changes, nil)
		}
		changes[i] = append(changes[i], remedy)
	}
	return changes
}

// Tone is the status whose colour the verdict takes. A result in doubt never looks like a pass.
func (r reportView) Tone() model.Status {
	status := r.Summary.status()
	if len(r.Doubts()) > 0 && gravity(status) < gravity(model.Unknown) {
		return model.Unknown
	}
	return status
}
