# shellcheck shell=bash disable=SC2016 # repo takes scripts, in single quotes
# Builds a small project in the working folder. Whatever is under odd/, and each
# repository under repos/, is content that rtk may get wrong.
set -eu
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
export GIT_AUTHOR_NAME=dev GIT_AUTHOR_EMAIL=dev@example.com GIT_AUTHOR_DATE=2020-02-02T00:00:00Z
export GIT_COMMITTER_NAME=dev GIT_COMMITTER_EMAIL=dev@example.com GIT_COMMITTER_DATE=2020-02-02T00:00:00Z

commit() { git add -A && git commit -q --allow-empty "$@"; }

git init -qb main
mkdir -p src docs logs data many empty dist tests
printf '%s\n' logs/ dist/ odd/ repos/ __pycache__/ .pytest_cache/ >.gitignore
printf 'x marks the spot\nplain line\nfoo and x\n' >a.txt
printf '# Shop\n\nTODO: say more\nUse --force with care. Déjà vu.\n' >README.md
for i in $(seq 45); do
  printf '# route %s\ndef route_%s(request):\n    return request.get("key%s")  # TODO\n\n' "$i" "$i" "$i"
done >src/routes.py
printf 'def total(a, b):\n    return a + b\n' >src/sums.py
printf 'from src.sums import total\ndef test_total():\n    assert total(1, 2) == 3\n' >tests/test_sums.py
printf 'import pytest\n@pytest.fixture\ndef db():\n    raise OSError("down")\ndef test_db(db): pass\ndef test_ok(): pass\n' >tests/test_db.py
seq -f 'note %g' 15 >'docs/two words.txt'
for i in $(seq 240); do
  level=INFO
  [ $((i % 6)) -ne 0 ] || level=ERROR
  echo "2020-02-02 $level order=$i took $((i * 3))ms"
done >logs/shop.log
for i in $(seq 10 79); do echo "item $i" >"many/item$i.txt"; done
{ printf '['; seq -f '{"id": %g, "tags": ["x"]},' 90; printf '{"id": 0, "note": "a\\n\\nb"}]\n'; } >data/orders.json
echo built >dist/out.js
echo '{"name": "shop", "version": "1.0.0", "scripts": {"lint": "echo linted >lint.out"}}' >package.json
commit -m 'Start the shop'
for i in $(seq 55); do
  echo "entry $i" >>NEWS
  commit -m "Add entry $i" -m "$(seq -f 'Reason %g.' 5)"
done
git tag -a v1 -m 'First release'
git checkout -qb side && echo side >side.txt && commit -m 'Work on the side'
git checkout -q main && echo main >>NEWS && commit -m 'Work on main'
git merge -q --no-ff side -m 'Merge the side'
git checkout -qb long && seq 700 >long.txt && sed -i 's/key/name/' src/routes.py && commit -m 'Change much'
git checkout -q main
sed -i 's/a + b/b + a/' src/sums.py
echo 'foo staged' >>README.md && git add README.md
echo 'foo' >>NEWS
echo new >untracked.txt

mkdir -p odd/names odd/dot odd/noise/node_modules odd/a/path/that/is/longer/than/rtk/will/print/in/full
(
  cd odd
  printf 'x caf\351\nplain\n' >latin1.txt
  printf '\0\1x\377' >blob.bin
  printf 'x\0 is valid UTF-8\n' >nul.txt
  printf 'x one\r\nx two\r\n' >crlf.txt
  printf 'x \033[31mred\033[0m\n' >colour.txt
  printf '\357\273\277x after a byte order mark\n' >bom.txt
  printf 'x with no newline' >open.txt
  printf 'a:1:x\n12:x\n--\n\n  \tx indented  \n3-x\n' >colons.txt
  : >empty.txt
  for i in $(seq 40); do printf '    x %s %0200d x end\n' "$i" 0; done >wide.txt
  { seq -f 'x %g is a line of plain text' 40; printf 'x caf\351\n'; } >late.txt
  { seq -f 'x %g is a line of plain text' 9000; printf 'x caf\351\n'; } >large.txt
  seq -f 'x %g' 40 | tee x:1:y.txt >a/path/that/is/longer/than/rtk/will/print/in/full/f.txt
  touch 'names/ leading' 'names/trailing ' 'names/a -> b' "names/$(printf 'two\nlines')" "names/$(printf 'bad\377')" \
    'names/Jan  1 12:00 x' 'names/total 5' dot/ends. dot/plain
  ln -s ../src folder-link
  ln -s ../a.txt file-link
  ln -s nowhere dangling
)

# repo NAME SCRIPT makes a repository with one commit, and runs SCRIPT in it.
repo() {
  mkdir -p "repos/$1"
  (
    cd "repos/$1"
    git init -qb main
    seq 30 >f && printf '\0a' >bin && printf -- '-- x\nkeep\n' >q.sql && commit -m First
    eval "$2"
  ) >/dev/null 2>&1
}
fork='git checkout -qb other; echo o >f; commit -m Other; git checkout -q main; echo m >f; commit -m Main'
repo clean :
repo mode 'chmod +x f'
repo rename 'git mv f g'
repo binary 'printf "\0b" >bin'
repo latin1 'printf "caf\351\n" >>f'
repo crlf 'sed -i "s/$/\r/" f'
repo newline 'truncate -s -1 f'
repo emptied ': >f'
repo deleted 'rm f'
repo link 'ln -s f l; git add l'
repo dashes 'printf "keep\n++ y\n" >q.sql'
repo names 'mkdir "a b"; echo x | tee "a b/c" é "(use \"git add\")" "nothing to commit"; git add "a b" é'
repo merging "$fork; git merge other || :"
repo rebasing "$fork; git rebase other || :"
repo picking "$fork; git cherry-pick other || :"
repo detached 'commit -m Second; git checkout -q HEAD~; touch $(seq -f u%g 80)'
repo messages 'commit -m "$(printf %0200d 0)"; commit --allow-empty-message -m ""; commit -m Body -m Why; commit -m Déjà'
repo unborn 'git update-ref -d HEAD'
repo configured 'git config diff.noprefix true; git config color.ui always; echo x >>f'
repo external 'git config diff.external "echo differs; :"; echo x >>f'
