# shellcheck shell=sh
# Builds a small git repository in the working folder, with some history and some
# uncommitted changes.
set -eu
export GIT_AUTHOR_NAME=dev GIT_AUTHOR_EMAIL=dev@example.com GIT_AUTHOR_DATE=2020-02-02T00:00:00Z
export GIT_COMMITTER_NAME=dev GIT_COMMITTER_EMAIL=dev@example.com GIT_COMMITTER_DATE=2020-02-02T00:00:00Z

git init -qb main
mkdir src docs
echo 'x marks the spot' | tee a.txt side.txt README.md >docs/guide.md
printf 'def total(a, b):\n    return a + b  # TODO\n' >src/sums.py
echo '{"name": "shop"}' >package.json
for i in 1 2 3 4; do
  echo "entry $i" >>NEWS
  git add -A
  git commit -qm "Add entry $i"
done
echo staged >>README.md
git add README.md
echo changed >>NEWS
echo new >untracked.txt
