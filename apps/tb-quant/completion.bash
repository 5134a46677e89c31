# shellcheck shell=bash
# Bash completion for tb-quant. A test holds these lists to the real flags.
_tb_quant() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} flags words=
  case ${COMP_WORDS[1]} in
    batch) flags='--help --version --shard --exclude --skip-unsupported --calibration --calibration-tokens --seed
      --max-size --dtype --format --scheme --group-size --method --imatrix --pure --rule --threads
      --max-memory --progress --log-level --log-file --config --force --copy --no-sync --dry-run --report' ;;
    inspect) flags='--help --version --json' ;;
    verify) flags='--help --version --json --model --max-error --html --exclude --report --threads
      --max-memory --progress --log-level --log-file --config' ;;
    evaluate) flags='--help --version --json --model --tokens --seed --max-kl --threads --max-memory
      --progress --log-level --log-file --config' ;;
    dequantize) flags='--help --version --model --output --threads --max-memory --progress
      --log-level --log-file --config --force --copy --no-sync --dry-run --report' ;;
    *) flags='--help --version --model --output --calibration --calibration-tokens --seed --max-size
      --print-rules --dtype --format --scheme --group-size --method --imatrix --pure --rule --threads
      --max-memory --progress --log-level --log-file --config --force --copy --no-sync --dry-run --report' ;;
  esac
  # Bash makes three words of --flag=value.
  if [[ $current == = ]]; then
    current=
  elif [[ $previous == = ]]; then
    previous=${COMP_WORDS[COMP_CWORD - 2]}
  fi
  case $previous in
    --dtype) words='int4 int8 fp8 fp8-block mxfp4 nvfp4 q2_k q3_k_s q3_k_m q3_k_l q4_k_s q4_k_m q5_k_s q5_k_m q6_k q8_0 iq4_xs
      iq4_nl q4_0 q4_1 q5_0 q5_1 mxfp4_moe f16 bf16 f32' ;;
    --format) words='gguf checkpoint tbm' ;;
    --scheme) words='symmetric asymmetric' ;;
    --group-size) words='auto 32 64 128 row tensor' ;;
    --method) words='minmax mse calibrated' ;;
    --progress) words='auto bar plain json none' ;;
    --log-level) words='debug info warn error off' ;;
    *)
      if [[ $current == -* ]]; then
        words=$flags
      elif ((COMP_CWORD == 1)); then
        words='batch inspect verify evaluate dequantize'
      fi
      ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _tb_quant tb-quant
