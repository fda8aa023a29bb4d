// Package deploy checks the Kubernetes Job and the workflows, and runs their commands with fewer seeds.
package deploy

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rhysd/actionlint"
	batch "k8s.io/api/batch/v1"
	"sigs.k8s.io/yaml"
)

const (
	root  = "../.."
	seeds = 40
)

func read(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func run(t *testing.T, dir string, env []string, stdin []byte, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.Command(args[0], args[1:]...)
	command.Dir, command.Env, command.Stdin, command.Stderr = dir, append(os.Environ(), env...), bytes.NewReader(stdin), &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", args, err, output, &stderr)
	}
	return output
}

// simrun is the program as the Dockerfile builds it, which .ci/run has done.
func simrun(t *testing.T) string {
	program, err := filepath.Abs(filepath.Join(root, "simrun"))
	if _, missing := os.Stat(program); err != nil || missing != nil {
		t.Fatal("build it first, from the repository's root: go build ./cmd/simrun")
	}
	return program
}

type summary struct {
	Runs    int
	Digest  string
	Partial bool
}

func parse(t *testing.T, text []byte) (s summary) {
	t.Helper()
	if err := json.Unmarshal(text, &s); err != nil {
		t.Fatal(err)
	}
	return s
}

func readJob(t *testing.T) (job batch.Job) {
	t.Helper()
	if err := yaml.UnmarshalStrict(read(t, root+"/deploy/job.yaml"), &job); err != nil {
		t.Fatal(err)
	}
	return job
}

// action is what Kubernetes does about a failed pod: that of the first rule that matches.
func action(policy *batch.PodFailurePolicy, exit int32, drained bool) batch.PodFailurePolicyAction {
	for _, rule := range policy.Rules {
		if codes := rule.OnExitCodes; codes != nil && slices.Contains(codes.Values, exit) == (codes.Operator == batch.PodFailurePolicyOnExitCodesOpIn) {
			return rule.Action
		}
		for _, condition := range rule.OnPodConditions {
			if drained && condition.Type == "DisruptionTarget" && condition.Status == "True" {
				return rule.Action
			}
		}
	}
	return batch.PodFailurePolicyActionCount
}

func TestTheJobRetriesOnlyWhatMayEndOtherwise(t *testing.T) {
	const killed = 137
	policy := readJob(t).Spec.PodFailurePolicy
	for _, c := range []struct {
		exits   []int32
		drained bool
		want    batch.PodFailurePolicyAction
	}{
		{[]int32{1, 3, killed}, true, batch.PodFailurePolicyActionIgnore},
		{[]int32{1, 2, 3}, false, batch.PodFailurePolicyActionFailIndex},
		{[]int32{killed}, false, batch.PodFailurePolicyActionCount},
	} {
		for _, exit := range c.exits {
			if got := action(policy, exit, c.drained); got != c.want {
				t.Errorf("exit status %d, drained %v: %s, want %s", exit, c.drained, got, c.want)
			}
		}
	}
}

func TestTheJobsPodsAddUpToOneSweep(t *testing.T) {
	job := readJob(t)
	if job.APIVersion != batch.SchemeGroupVersion.String() || *job.Spec.CompletionMode != batch.IndexedCompletion {
		t.Fatal("not an Indexed Job")
	}
	container := job.Spec.Template.Spec.Containers[0]
	if path := container.Env[0].ValueFrom.FieldRef.FieldPath; !strings.Contains(path, batch.JobCompletionIndexAnnotation) {
		t.Fatalf("the shard comes from %s", path)
	}
	var logs []byte
	for index := range int(*job.Spec.Completions) {
		args := []string{simrun(t)}
		for _, arg := range container.Args {
			args = append(args, strings.ReplaceAll(arg, "$("+container.Env[0].Name+")", strconv.Itoa(index)))
		}
		args[slices.Index(args, "-seeds")+1] = strconv.Itoa(seeds)
		logs = append(logs, run(t, t.TempDir(), nil, nil, args...)...)
	}
	merged := parse(t, run(t, t.TempDir(), nil, logs, simrun(t), "merge", "-json"))
	whole := parse(t, run(t, t.TempDir(), nil, nil, simrun(t), "-json", "-seeds", strconv.Itoa(seeds)))
	if merged != whole || merged.Runs != seeds {
		t.Errorf("the pods give %+v, one sweep %+v", merged, whole)
	}
}

func TestWorkflowsPassActionlint(t *testing.T) {
	var problems bytes.Buffer
	linter, err := actionlint.NewLinter(&problems, &actionlint.LinterOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if found, err := linter.LintDir(root+"/.github/workflows", nil); err != nil || len(found) > 0 {
		t.Errorf("%v\n%s", err, &problems)
	}
}

func TestActionsRunOnASupportedNode(t *testing.T) {
	firstOnNode24 := map[string]int{"actions/checkout": 5, "actions/setup-go": 6, "actions/upload-artifact": 6, "actions/download-artifact": 7, "mamba-org/setup-micromamba": 3}
	for _, name := range []string{"ci.yml", "nightly.yml"} {
		uses := regexp.MustCompile(`uses: (\S+)@v?(\d*)`).FindAllStringSubmatch(string(read(t, root+"/.github/workflows/"+name)), -1)
		if len(uses) == 0 {
			t.Errorf("%s uses no action", name)
		}
		for _, use := range uses {
			first, known := firstOnNode24[use[1]]
			if major, _ := strconv.Atoi(use[2]); !known || major < first {
				t.Errorf("%s %s, which is not known to run on Node 24", name, use[0])
			}
		}
	}
}

func TestCIChecksOutTheHistory(t *testing.T) {
	var workflow struct {
		Jobs map[string]struct {
			Steps []struct {
				With struct {
					Depth *int `json:"fetch-depth"`
				}
			}
		}
	}
	if err := yaml.Unmarshal(read(t, root+"/.github/workflows/ci.yml"), &workflow); err != nil {
		t.Fatal(err)
	}
	if depth := workflow.Jobs["ci"].Steps[0].With.Depth; depth == nil || *depth != 0 {
		t.Error("the checkout is shallow, so the last release cannot be built from it")
	}
}

func TestTheNightlyStepsPublishAMergedReport(t *testing.T) {
	var workflow struct {
		Jobs map[string]struct {
			Strategy struct{ Matrix struct{ Shard []int } }
			Steps    []struct{ Run string }
		}
	}
	if err := yaml.Unmarshal(read(t, root+"/.github/workflows/nightly.yml"), &workflow); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	run(t, dir, nil, nil, "cp", simrun(t), ".")
	perform := func(job string, env ...string) {
		env = append(env, "SEEDS="+strconv.Itoa(seeds), "GITHUB_RUN_NUMBER=3", "GITHUB_STEP_SUMMARY=step-summary.md")
		for _, step := range workflow.Jobs[job].Steps {
			run(t, dir, env, nil, "bash", "-ec", step.Run)
		}
	}
	for _, shard := range workflow.Jobs["sweep"].Strategy.Matrix.Shard {
		perform("sweep", "SHARD="+strconv.Itoa(shard))
	}
	perform("report")
	if got := parse(t, read(t, dir+"/report/summary.json")); got.Runs != seeds || got.Partial {
		t.Errorf("merged %+v", got)
	}
	if !bytes.Contains(read(t, dir+"/step-summary.md"), []byte("exclusion")) {
		t.Error("the job summary has no verdicts")
	}
}

func TestTheDockerfileBuildsWhatItRuns(t *testing.T) {
	dockerfile := read(t, root+"/deploy/Dockerfile")
	version := regexp.MustCompile(`(?m)^go (\d+\.\d+)`).FindSubmatch(read(t, root+"/go.mod"))[1]
	if !bytes.Contains(dockerfile, append([]byte("FROM golang:"), version...)) {
		t.Errorf("the Dockerfile does not use Go %s", version)
	}
	if os.Getenv("LOCKSIM_DEEP") == "" {
		return // its flags rebuild every package
	}
	for _, step := range regexp.MustCompile(`(?m)^RUN (.*)`).FindAllSubmatch(dockerfile, -1) {
		run(t, root, nil, nil, "sh", "-c", string(step[1]))
	}
	run(t, t.TempDir(), nil, nil, simrun(t), "-json", "-seeds", "2")
}
