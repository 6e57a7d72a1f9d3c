name: racewatch
description: Finds data races in Rust, C and C++ tests, and marks their lines

inputs:
  command:
    description: The command of racewatch, such as test, nextest or run. If it is empty, racewatch is only installed.
    default: test
  args:
    description: The command's arguments. Quotes group words, and nothing is expanded.
    default: ''
  working-directory:
    description: Where the command runs.
    default: .

runs:
  using: composite
  steps:
    - name: Name this build
      id: build
      shell: bash
      run: |
        if [[ $RUNNER_OS-$RUNNER_ARCH != Linux-X64 ]]; then
          echo "::error::racewatch needs x86-64 Linux"
          exit 1
        fi
        cd "$GITHUB_ACTION_PATH"
        key=$({
          rustc --version
          getconf GNU_LIBC_VERSION
          find Cargo.toml Cargo.lock abi cli events ffi instrument litmus report rt sched -type f -print0 |
            LC_ALL=C sort -z | xargs -0 sha256sum
        } | sha256sum)
        echo "key=racewatch-${key%% *}" >>"$GITHUB_OUTPUT"

    # Saved at once, since `actions/cache` saves nothing in a job that finds a race.
    - id: cache
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/${{ steps.build.outputs.key }}
        key: ${{ steps.build.outputs.key }}

    - name: Install racewatch
      shell: bash
      env:
        KEY: ${{ steps.build.outputs.key }}
      run: |
        root=$RUNNER_TEMP/$KEY
        if [[ ! -x $root/bin/racewatch ]]; then
          # The job's toolchain file and flags are meant for its own code.
          cd "$GITHUB_ACTION_PATH"
          unset RUSTFLAGS CARGO_ENCODED_RUSTFLAGS CARGO_BUILD_TARGET
          cargo install --locked --path cli --root "$root" --target-dir "$RUNNER_TEMP/racewatch-build"
        fi
        echo "$root/bin" >>"$GITHUB_PATH"

    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/${{ steps.build.outputs.key }}
        key: ${{ steps.build.outputs.key }}

    - name: Run racewatch
      if: inputs.command != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_ARGS: ${{ inputs.args }}
      run: |
        # xargs knows quotes, and expands nothing.
        xargs -r printf '%s\0' <<<"$INPUT_ARGS" >"$RUNNER_TEMP/racewatch-args"
        mapfile -d '' args <"$RUNNER_TEMP/racewatch-args"
        racewatch "$INPUT_COMMAND" --format github "${args[@]}"
