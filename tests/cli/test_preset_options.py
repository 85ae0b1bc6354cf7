"""What `check` says of the options of a preset."""

import pytest

CREDENTIALS = "credentials: {key: {file: /key, header: authorization, hosts: ['*.googleapis.com']}}"


@pytest.fixture
def warnings(warnings, tmp_path):
    """With a secret in the credential's file, whose absence would earn a warning too."""
    secret = tmp_path / "key"
    secret.write_text("a-secret-that-is-long-enough\n")
    secret.chmod(0o600)
    return lambda text: warnings(text.replace("file: /key", f"file: {secret}"))


def with_rule(rule):
    return (
        f"{CREDENTIALS}\nresolvers: [198.51.100.53]\n"
        f"policies:\n  p:\n    contain: {{violations: 1}}\n    allow:\n      - {{{rule}}}\n"
    )


@pytest.mark.parametrize(
    "rule, cause",
    [
        ("preset: npm, repos: [a/b]", "'repos' makes no sense on preset npm"),
        ("preset: github, projects: [a]", "'projects' makes no sense on preset github"),
        ("preset: npm, models: [a]", "'models' makes no sense on preset npm, which calls no model"),
        ("preset: npm, server_tools: [mcp]", "which calls no model"),
        ("preset: npm, max_output: 5", "which calls no model"),
        ("preset: huggingface, limits: {tokens: 5}", "'tokens' makes no sense"),
        ("preset: github, limits: {spend: 5}", "'spend' makes no sense"),
        ("preset: openai, access: write", "admits inference, and never what stores"),
        ("preset: debian, access: write", "has no way to write"),
        ("preset: github, access: write", "'access: write' needs 'repos'"),
        ("preset: github, repos: []", "empty"),
        ("preset: github, repos: [acme]", 'write OWNER/NAME, or "acme/*"'),
        ("preset: github, repos: ['https://github.com/a/b']", "without a host"),
        ("preset: github, repos: [github.com/a/b]", "without a host"),
        ("preset: github, repos: ['git@github.com:a/b.git']", "without a host"),
        ("preset: github, repos: [a/]", "is not a repository"),
        ("preset: github, repos: [a/.git]", "is not a repository"),
        ("preset: github, repos: ['a/[bc]']", "is not a repository"),
        ("preset: github, repos: [a/b], inspect: false", "inspect: false"),
        ("preset: vertex, credential: key", "needs 'projects'"),
        ("preset: vertex, projects: ['mine-*']", "no pattern is taken"),
        ("preset: npm, credential: key", "preset npm matches none of them"),
        ("preset: debian, credential: key", "preset debian matches none of them"),
    ],
)
def test_an_option_that_does_not_fit_is_an_error_that_says_why(errors, rule, cause):
    [error] = errors(with_rule(rule))
    assert error.startswith("sallyport.yaml:7: error: policies.p.allow[0]") and cause in error


@pytest.mark.parametrize(
    "rule",
    [
        "preset: npm, inspect: false",
        "preset: npm, access: write",
        "preset: crates, access: write",
        "preset: github, repos: [a/b], access: write",
        "preset: anthropic, inspect: false",
        "preset: anthropic, sandbox_keys: true",
        "preset: anthropic, server_tools: [web_fetch]",
    ],
)
def test_a_preset_through_which_data_can_leave_needs_an_upload_limit(warnings, rule):
    [warning] = warnings(with_rule(rule))
    assert "accept uploads, and no upload limit applies" in warning
    assert warnings(with_rule(rule + ", limits: {total_upload: 2GB}")) == []


@pytest.mark.parametrize(
    "rule",
    [
        "preset: npm",
        "preset: npm, sandbox_keys: true",
        "preset: github, repos: ['*/b'], access: read",
        "preset: debian, inspect: false",
        "preset: vertex, credential: key, projects: [mine]",
    ],
)
def test_a_preset_that_only_reads_needs_none(warnings, rule):
    assert warnings(with_rule(rule)) == []


def test_writing_to_owners_that_anyone_can_register_is_warned_of(warnings):
    rule = "preset: github, access: write, limits: {total_upload: 1MB}, repos: ['a/*', 'a-*/b']"
    [warning] = warnings(with_rule(rule))
    assert "anyone can register an owner that matches 'a-*/b'" in warning
