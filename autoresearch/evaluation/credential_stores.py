"""Where programs keep credentials. A path is under the home folder unless it starts with /, and may be a glob."""

from typing import NamedTuple


class CredentialStore(NamedTuple):
    path: str
    variable: str = ""  # the environment variable that moves it
    mixed: bool = False  # settings, which are hidden only if they hold a secret
    # Whether a job gets a copy without the secrets, since its tool would fail or use another server without one.
    replaced: bool = False


# The variables that move a whole folder.
FOLDERS = {
    ".config": "XDG_CONFIG_HOME",
    ".local/share": "XDG_DATA_HOME",
    ".local/state": "XDG_STATE_HOME",
    ".cache": "XDG_CACHE_HOME",
    ".cache/huggingface": "HF_HOME",
    ".cargo": "CARGO_HOME",
    ".docker": "DOCKER_CONFIG",
    ".gradle": "GRADLE_USER_HOME",
    ".config/gh": "GH_CONFIG_DIR",
    ".claude": "CLAUDE_CONFIG_DIR",
    ".codex": "CODEX_HOME",
}

_PLAIN = (
    # Keys, keyrings and password managers
    ".ssh .pki .gnome2/keyrings .local/share/keyrings .local/share/kwalletd .local/share/python_keyring "
    ".config/op .op .config/Bitwarden* .config/keepassxc .config/sops .config/age .vault-token .authinfo "
    ".authinfo.gpg .Xauthority .env .envrc .secrets "
    # Clouds and services
    ".aws .oci .aliyun .boto .s3cfg .passwd-s3fs .gsutil .mc/config.json .config/doctl .config/hcloud "
    ".config/openstack .config/rclone .config/scw .config/.wrangler .wrangler/config .fly/config.yml .kube "
    ".local/share/com.vercel.cli .config/netlify .config/configstore/firebase-tools.json .config/stripe "
    ".terraformrc .terraform.d/credentials.tfrc.json .pulumi/credentials.json .databrickscfg .snowflake "
    ".snowsql/config .dbt/profiles.yml .modal.toml .kaggle/kaggle.json .kaggle/access_token .config/kaggle "
    ".comet.config .runpod .config/vastai .local/share/jupyter/runtime .cache/huggingface/stored_tokens "
    ".huggingface/token .ollama/id_ed25519 "
    # Code hosts and registries
    ".git-credentials .config/git/credentials .git-credential-cache .cache/git/credential .config/gh/hosts.yml "
    ".config/hub .config/glab-cli .subversion/auth .docker/config.json .docker/*.pem .dockercfg "
    ".config/containers/auth.json .config/helm/registry .config/helm/repositories.yaml .pypirc "
    ".config/pypoetry/auth.toml .local/share/uv/credentials .gem/credentials .local/share/gem/credentials "
    ".composer/auth.json .config/composer/auth.json .m2/settings-security.xml .ivy2/.credentials "
    ".sbt/.credentials .continuum/anaconda-client/tokens "
    # Databases and mail
    ".my.cnf .mylogin.cnf .postgresql .mongodb .dbshell .msmtprc .fetchmailrc .thunderbird "
    # Browsers, and programs that are built on one
    ".mozilla .config/mozilla .librewolf .config/google-chrome* .config/chromium .config/BraveSoftware "
    ".config/microsoft-edge* .config/vivaldi .config/opera .config/Slack .config/discord .config/Signal "
    ".config/Code/User/globalStorage .config/Cursor/User/globalStorage snap/firefox/common/.mozilla "
    "snap/chromium/common/chromium .var/app/org.mozilla.firefox .var/app/com.google.Chrome "
    ".var/app/org.chromium.Chromium .var/app/com.brave.Browser "
    # Histories
    ".*_history .histfile .zhistory .local/share/fish/fish_history .local/share/atuin .local/state/*/history "
    ".ipython/*/history.sqlite .viminfo "
    # Coding agents. A controller adds what its presets know, which a cluster's worker does not load.
    ".claude/.credentials.json .claude.json .codex/auth.json .gemini/oauth_creds.json .gemini/*credentials.json "
    ".gemini/.env .local/share/opencode/*auth.json .aider.conf.yml .aider/oauth-keys.env "
    ".config/mini-swe-agent/.env .dsh/.credentials.yaml .dsh/.env .config/github-copilot .copilot/config.json "
    ".config/cursor/auth.json .qwen/oauth_creds.json .config/goose/secrets.yaml .local/share/amp/secrets.json "
    # The machine's own, which a job that is root could read
    "/run/secrets /etc/shadow /etc/shadow- /etc/ssh/ssh_host_*_key /etc/krb5.keytab /tmp/krb5cc_{uid} "
    "/run/user/{uid}/containers/auth.json /run/user/{uid}/keyring /run/user/{uid}/gnupg "
    # Sockets of programs that hand credentials out, or would read them for a job
    "/tmp/ssh-*/agent.* /run/user/{uid}/bus /run/docker.sock /run/user/{uid}/docker.sock"
)
_SHELL_SETTINGS = (
    ".profile .bashrc .bash_profile .bash_login .bash_aliases .zshrc .zshenv .zprofile .pam_environment "
    ".config/environment.d/*.conf"
)
_OTHER_SETTINGS = (
    ".cargo/config .cargo/config.toml .yarnrc.yml .bunfig.toml .config/pnpm/rc .m2/settings.xml .wgetrc "
    ".gradle/gradle.properties .config/go/env .pg_service.conf .Renviron"
)

STORES = (
    *map(CredentialStore, _PLAIN.split()),
    CredentialStore(".gnupg", "GNUPGHOME"),
    CredentialStore(".password-store", "PASSWORD_STORE_DIR"),
    CredentialStore(".aws/credentials", "AWS_SHARED_CREDENTIALS_FILE"),
    CredentialStore(".aws/config", "AWS_CONFIG_FILE"),
    CredentialStore(".config/gcloud", "CLOUDSDK_CONFIG"),
    CredentialStore(".azure", "AZURE_CONFIG_DIR"),
    CredentialStore(".kube/config", "KUBECONFIG"),
    CredentialStore(".rclone.conf", "RCLONE_CONFIG"),
    CredentialStore(".config/containers/auth.json", "REGISTRY_AUTH_FILE"),
    CredentialStore(".ssh/agent", "SSH_AUTH_SOCK"),
    CredentialStore(".pgpass", "PGPASSFILE"),
    CredentialStore(".bash_history", "HISTFILE"),
    CredentialStore(".Xauthority", "XAUTHORITY"),
    CredentialStore(".netrc", "NETRC", replaced=True),
    CredentialStore(".cache/huggingface/token", "HF_TOKEN_PATH", replaced=True),
    CredentialStore(".cargo/credentials", replaced=True),
    CredentialStore(".cargo/credentials.toml", replaced=True),
    *(CredentialStore(path, mixed=True) for path in _SHELL_SETTINGS.split()),
    *(CredentialStore(path, mixed=True, replaced=True) for path in _OTHER_SETTINGS.split()),
    *(
        CredentialStore(path, variable, mixed=True, replaced=True)
        for variable, paths in {
            "GIT_CONFIG_GLOBAL": ".gitconfig .config/git/config",
            "PIP_CONFIG_FILE": ".config/pip/pip.conf .pip/pip.conf",
            "UV_CONFIG_FILE": ".config/uv/uv.toml",
            "NPM_CONFIG_USERCONFIG": ".npmrc",
            "CONDARC": ".condarc",
        }.items()
        for path in paths.split()
    ),
)

# By name, in any folder of a checkout.
IN_CHECKOUT = (
    *map(CredentialStore, (".env", ".env.*", "*.env", ".envrc", ".netrc", ".pypirc")),
    CredentialStore(".npmrc", mixed=True),
)
